"""Whether groups or raters see the items differently. It holds `dcomp.compare`."""
