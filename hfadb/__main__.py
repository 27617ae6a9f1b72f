from hfadb.cli import app

app(prog_name="hfadb")
