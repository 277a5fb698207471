"""The public classes and functions, which take and give names. `factored_mse` exports them."""
