"""Where the marks of a chart go. templates/charts.html draws them, so that all text is escaped."""
