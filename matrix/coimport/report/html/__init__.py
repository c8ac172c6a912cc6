"""A result as one self-contained page."""

from coimport.report.html.page import render_html

__all__ = ["render_html"]
