"""Pure verdicts on a URL: is it wanted, how is it spelt, when is it due. No I/O and no threads."""
