from convpipe.pipeline.cli.main import command

command()
