"""All that can happen in a history. A step returns its story, or nothing if it did nothing."""
