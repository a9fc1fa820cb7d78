"""One measurement model a file. Each appends scalar rows to the next Kalman update."""
