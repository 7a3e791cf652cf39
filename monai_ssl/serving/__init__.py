"""A labeling round as a MONAI Label app. Only `app` and `server` need that package."""
