"""Sources of audio: microphones, and everything that PyAV opens."""
