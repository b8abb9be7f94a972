"""The correlation adapter (arXiv 2603.21828): joint forecasts of many channels."""
