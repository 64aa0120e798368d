"""The one port: websockets, metrics, health and the page."""
