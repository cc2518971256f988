"""Facts from files: what a model costs, how large a firmware image is, what a .dvm carries."""
