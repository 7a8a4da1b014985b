// TEMP: empty. Delete this file and its `mod` line.
