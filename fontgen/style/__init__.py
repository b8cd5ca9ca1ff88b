"""Style analysis without a network: source ranking, fitting, registration and recognition."""
