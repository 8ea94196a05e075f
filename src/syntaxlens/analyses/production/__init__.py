"""`production`: structural priming in what people said or typed."""
