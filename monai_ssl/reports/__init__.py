"""Tables, plots and the HTML report, written from finished results."""
