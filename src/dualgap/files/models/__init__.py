"""Model files: `container` holds JSON and arrays, `codec` maps models to those, `checks` guards."""
