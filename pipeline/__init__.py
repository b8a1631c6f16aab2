"""What runs when: config, the stage table, the runner, artifacts and the command line."""
