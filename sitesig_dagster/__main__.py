from sitesig_dagster.cli.main import main

main()
