"""A result as a terminal, Markdown, JUnit XML, HTML or GitHub Actions shows it."""
