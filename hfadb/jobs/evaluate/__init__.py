"""The paper's experiment: every person, against every defence and purifier."""
