rules:
  unpinned-uses:
    config:
      policies:
        "*": hash-pin
