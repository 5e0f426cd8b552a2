"""Collections: values by key, which outlive the runs that write them."""
