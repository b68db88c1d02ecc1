"""A release is packaged, sealed, published, loaded, compared and audited here."""
