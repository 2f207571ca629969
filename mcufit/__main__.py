from mcufit.cli import app

app(prog_name="mcufit")
