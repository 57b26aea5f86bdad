"""The product's decisions as pure functions: facts and the time go in, a verdict comes out."""
