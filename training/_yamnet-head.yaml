# For scripts/make-yamnet-head: see docs/how-to/import.md. What is held out, implied and unsure is as in _home.yaml.
scenes: 32000
held_out_scenes: 4000
steps: 20000
bfloat16: true # set it to false on a CPU without instructions for it, where it is far slower
head_share: 0.6
false_alarm_cost: 0.03 # of one an hour, in clips full of other sounds, where missing all of a class costs 1
early_odds: 0.7 # the early threshold's odds, as a multiple of the threshold's: lower reports sooner, and more
# How often a kind is drawn: 3 for a class and 1 for any other kind, unless it is named here.
weights: {speech: 8, instrument: 10, singing: 7, chirping_birds: 7, music: 6, street_music: 4, dog: 4, objects: 4,
          game_effects: 2, sneezing: 1.5, footsteps: 1.5, fireworks: 1.5, beeper: 1.5, church_bells: 1}
# For how many recordings each synthetic kind counts.
synthetic: {smoke_alarm: 30, alarm: 16, siren: 2, car_horn: 1, beeper: 20, phone_ring: 5, doorbell: 30, music: 0.5,
            chime: 20, hum: 20, wind: 4, whine: 20}
