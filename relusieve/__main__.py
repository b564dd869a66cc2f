from relusieve.cli import main

main()
