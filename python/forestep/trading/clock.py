from forestep.time import When, moment, stamp_text, stamp_texts, utc_and_local  # noqa: F401
