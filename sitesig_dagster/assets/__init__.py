"""One module per group of assets. An asset only wires its inputs to a step of `sitesig.pipeline`."""
