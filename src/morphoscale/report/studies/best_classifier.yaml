title: The best classifier
shows_time: true
metrics:
  accuracy/0.500: accuracy at 0.5
  accuracy/1.000: accuracy at 1
  accuracy/2.000: accuracy at 2
  accuracy/4.000: accuracy at 4
  accuracy/8.000: accuracy at 8
  accuracy/*: all scales
