"""What a run has to say: its totals, what it left out, and its warnings. It only reads."""
