"""The networks, as settings of one set of layers. Tensors are (batch, channel, time, frequency)."""
