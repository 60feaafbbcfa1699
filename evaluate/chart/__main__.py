from evaluate.chart import main

main()
