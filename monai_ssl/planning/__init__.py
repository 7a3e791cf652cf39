"""From a dataset and a budget to a plan."""
