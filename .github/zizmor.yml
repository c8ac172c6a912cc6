rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's and PyPA's own actions are pinned by tag. Any other needs a commit.
        actions/*: ref-pin
        pypa/gh-action-pypi-publish: ref-pin
        "*": hash-pin
