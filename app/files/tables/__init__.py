"""Tables of cells, from and to CSV, Parquet, Arrow and Excel. They know nothing of models."""
