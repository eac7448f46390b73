"""A head that doubts every digit: the smallest example of one that labels each token."""
