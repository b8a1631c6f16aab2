from pipeline.cli.main import command

command()
