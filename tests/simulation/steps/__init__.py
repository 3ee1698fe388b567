"""All that can happen in a history. A step returns its description, unless it did nothing."""
