from evaluate.round_robin import main

main()
