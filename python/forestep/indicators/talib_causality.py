"""Which of TA-Lib's functions the look-ahead guard may trace as one step.

The tests show that each of these reads no later bar. The guard reruns code that uses any other:
those of a later TA-Lib, and dpo, fractal, ichimoku and zigzag, which are often drawn into the past.
"""

_NAMES = """
ac accbands acos ad add adosc adr adxr alligator alma ao apo aroon aroonosc asi asin atan avgdev
avgprice bbw beta bop ce ceil cg chop choptr cksp cmf cmo cmou coppock correl cos cosh cpr crsi
cti cumsum cvi div donchian dosc dx efi emv er eri exp fisher floor fosc frama gator ha hma
ht_dcperiod ht_dcphase ht_phasor ht_sine ht_trendline ht_trendmode ibs imi kama kc kdj kst kstext
kurtosis kvo linearreg linearreg_angle linearreg_intercept linearreg_slope ln log10 ma macdext
macdfix macdv maenv mama marketfi massi mavp maxindex mcgd median medprice minindex minmax
minmaxindex minus_dm mult nvi percentb percentile percentrank plus_dm ppo pso psy pvi pvo pvt
qstick rma rocr100 rogerssatchell rvi rvir rvol sar sarext sharpe si sin sinh skew smi sortino
sqrt sqzmom ssf stc stochf stochrsi sub supertrend swak_2php swak_bp swak_butter swak_gauss
swak_hp t3 tan tanh trima trix tsf tsi typprice ulcer ulcer_roll ultosc vhf vidya vortex vwap vwma
wad wavetrend wclprice zlema
"""


def is_causal(name: str) -> bool:
    """Whether this function, named in lower case, is among them. The candle patterns all are."""
    return name.startswith("cdl") or name in _NAMES.split()
