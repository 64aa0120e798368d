"""What streamsed refuses, set well above what people really bring."""

MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 768_000
MAX_CHANNELS = 64
MAX_MODEL_BYTES = 1_000_000_000
