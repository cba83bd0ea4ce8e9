"""The page on which a person reviews the suspects."""
