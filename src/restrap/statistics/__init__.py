"""What is estimated. A Statistic is a description; bound to a table it is an Evaluator."""
