"""Files of events, which are read a part at a time, and the columns that say when to predict."""
