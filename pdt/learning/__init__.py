"""Whether and how to correct: the gate, and the schemes that give it unseen rows."""
