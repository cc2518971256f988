"""The public views and every metric, one documented `.sql` file per topic."""
