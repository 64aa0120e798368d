"""`listen`: keeps streams running, and tells the terminal, websockets, MQTT and the history what they hear."""
