"""The eight stages. Each module has `run(job, **settings) -> Summary`, and none imports another."""
