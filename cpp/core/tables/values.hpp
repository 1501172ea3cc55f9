#pragma once

// Plain numbers and time stamps. Each parser reads from `at` and returns where it stopped, or null.
// Its text ends with a line feed, which stops every loop, so none needs a bound.

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/dispatch.hpp"
#include "core/error.hpp"

namespace forestep::tables {

FORESTEP_INLINE unsigned digit(char letter) { return static_cast<unsigned char>(letter) - 48U; }

FORESTEP_INLINE const char* append_digits(const char* at, std::uint64_t& number) {
  for (; digit(*at) < 10; ++at) number = number * 10 + digit(*at);
  return at;
}

// For digits that one exact division cannot round. False where the library has no such parser.
[[gnu::noinline]] inline bool parse_long([[maybe_unused]] std::string_view text,
                                         [[maybe_unused]] char mark,
                                         [[maybe_unused]] double& value) {
#ifdef __cpp_lib_to_chars
  std::string pointed;
  if (const std::size_t place = text.find(mark); mark != '.' && place != text.npos) {
    (pointed = text)[place] = '.';
    text = pointed;
  }
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
#else
  return false;
#endif
}

// Correctly rounded. Leading zeros mark a code or a clock, which is no number.
FORESTEP_INLINE const char* parse_number(const char* at, char mark, double& value) {
  static constexpr double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
  const bool negative = *at == '-';
  const char* const first = at + negative;
  std::uint64_t number = 0;
  at = append_digits(first, number);
  const std::ptrdiff_t whole = at - first;
  if (whole == 0 || (*first == '0' && whole > 1)) return nullptr;
  std::ptrdiff_t decimals = 0;
  if (*at == mark) {
    const char* const fraction = at + 1;
    at = append_digits(fraction, number);
    decimals = at - fraction;
  }
  bool exact = whole + decimals <= 19 && number <= std::uint64_t{1} << 53;
  if ((*at | 0x20) == 'e') {
    const char* const power = at + 1 + (at[1] == '-' || at[1] == '+');
    if ((at = append_digits(power, number)) == power) return nullptr;
    exact = false;
  }
  if (exact) {
    value = static_cast<double>(static_cast<std::int64_t>(number)) / tens[decimals];
  } else if (!parse_long({first, at}, mark, value)) {
    return nullptr;
  }
  if (negative) value = -value;
  return at;
}

// A strftime pattern of %Y, %m, %d, %H, %M, %S, %.f and %z. Without a date, it reads a time of day.
class StampPattern {
 public:
  StampPattern() = default;

  explicit StampPattern(std::string_view pattern) {
    constexpr std::string_view directives = "YmdHMS.z";
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      if (static_cast<unsigned char>(pattern[k]) < ' ') fail("A time pattern must be printable.");
      if (pattern[k] != '%') {
        if (steps_.empty() || steps_.back().then) steps_.push_back({nothing, 0});
        steps_.back().then = pattern[k];
        continue;
      }
      const std::size_t field = ++k < pattern.size() ? directives.find(pattern[k]) : pattern.npos;
      if (field == pattern.npos) fail("The time pattern has an unknown directive.");
      k += field == fraction;
      zoned_ |= field == offset;
      steps_.push_back({static_cast<Field>(field), 0});
    }
  }

  bool zoned() const { return zoned_; }

  // Microseconds since 1970 on the stamp's own clock, and the minutes of its offset from UTC.
  FORESTEP_INLINE const char* parse(const char* at, std::int64_t& micros, int& minutes) const {
    int parts[] = {1970, 1, 1, 0, 0, 0, 0, 0};
    for (const auto [field, then] : steps_) {
      if (field == year) {
        std::uint64_t number = 0;
        for (int k = 0; k < 4; ++k, ++at) {
          if (digit(*at) > 9) return nullptr;
          number = number * 10 + digit(*at);
        }
        parts[year] = static_cast<int>(number);
      } else if (field <= second) {
        unsigned number = digit(*at++);
        if (number > 9) return nullptr;
        if (digit(*at) < 10) {
          number = number * 10 + digit(*at++);
        } else if (field >= minute) {
          return nullptr;
        }
        parts[field] = static_cast<int>(number);
      } else if (field == fraction) {
        at = parse_fraction(at, parts[fraction]);
      } else if (field == offset && !(at = parse_offset(at, parts[offset]))) {
        return nullptr;
      }
      if (then && *at++ != then) return nullptr;
    }
    const auto [y, m, d, h, min, s, part, east] = parts;
    if (y < 1000 || m < 1 || m > 12 || d < 1 || d > days_in(y, m)) return nullptr;
    if (h > 23 || min > 59 || s > 59) return nullptr;
    micros =
        (std::int64_t{days_since_1970(y, m, d)} * 86'400 + h * 3'600 + min * 60 + s) * 1'000'000 +
        part;
    minutes = east;
    return at;
  }

 private:
  enum Field : unsigned char { year, month, day, hour, minute, second, fraction, offset, nothing };
  struct Step {
    Field field;
    char then;  // The letter that must follow, if any.
  };

  static bool is_leap(int y) { return y % 4 == 0 && (y % 100 != 0 || y % 400 == 0); }
  static int days_in(int y, int m) { return m == 2 ? 28 + is_leap(y) : 30 + ((m + m / 8) & 1); }

  static int days_since_1970(int y, int m, int d) {
    static constexpr int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const auto ended =
        static_cast<unsigned>(y - (m <= 2));  // The last year whose February is over.
    const auto leap_days = static_cast<int>(ended / 4 - ended / 100 + ended / 400) - 477;
    return (y - 1970) * 365 + leap_days + before[m - 1] + d - 1;
  }

  static const char* parse_fraction(const char* at, int& micros) {
    if (*at != '.' || digit(at[1]) > 9) return at;
    for (int unit = 100'000; digit(*++at) < 10; unit /= 10)
      micros += unit * static_cast<int>(digit(*at));
    return at;
  }

  // Z, +0530 or -05:00.
  static const char* parse_offset(const char* at, int& minutes) {
    if (*at == 'Z') return at + 1;
    if (*at != '+' && *at != '-') return nullptr;
    const int sign = *at++ == '-' ? -1 : 1;
    int halves[2];
    for (int& half : halves) {
      at += &half != halves && *at == ':';
      if (digit(at[0]) > 9 || digit(at[1]) > 9) return nullptr;
      half = static_cast<int>(digit(at[0]) * 10 + digit(at[1]));
      at += 2;
    }
    minutes = sign * (halves[0] * 60 + halves[1]);
    return halves[0] <= 14 && halves[1] <= 59 ? at : nullptr;
  }

  std::vector<Step> steps_;
  bool zoned_ = false;
};

}  // namespace forestep::tables
