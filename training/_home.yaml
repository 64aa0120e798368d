# What home and home-10s share.
base: _sound-bank.yaml
credits: >-
  Trained on recordings from ESC-50, UrbanSound8K, Kitchen20, LibriSpeech, Common Voice, xeno-canto and other public
  collections, with Google's YAMNet (Apache-2.0) as a teacher. CREDITS.md, beside the bundled models, names them all,
  with their authors and licences.
classes: [alarm, baby_cry, blender, car_horn, cat, cough, dishes, dog, frying, glass_break, knock, running_water,
          siren, smoke_alarm, snore, speech, toilet_flush, vacuum_cleaner,
          doorbell, scream, gun_shot, laughing, sneezing, footsteps, door, music, phone_ring, beeper, fireworks,
          chirping_birds]
further_classes: [doorbell, scream, gun_shot, laughing, sneezing, footsteps, door, music, phone_ring, beeper, fireworks,
                  chirping_birds]
off_by_default: [music, chirping_birds]  # they go on for hours, and are seldom news
notes:
  - >-
    smoke_alarm was trained on synthetic alarms and five real ones, and is measured on synthetic ones alone.
    `alarm` covers smoke alarms too.
pretrained: {model: yamnet, weight: 2, last_weight: 1}
network:
  projector_units: 384
data:
  takes: 0.8
  other_weight: 0.25
  edge_weight: 2
  event_weight: 2
  held_out: [noise-of-life, stay-for-dogs, Scratch, C-Dogs, SoundFx Library, GlucoseDirect, British Birdsong,
             by way of dani, Gaulosen, FSDKaggle, Turkish makam, Naev, Tanner Helland, AMI Meeting, nEMO, Dynamic Surroundings, UltraStar,
             Infant-directed]
  scenes:
    events_per_minute: 18
    others_per_minute: 5.5
    unlabelled_per_minute: 2.5
    snr_db: [4, 30]
    equaliser_db: 3
    varied: 0.5
    swelling: 0.25
    lasting: 0.35
    repeated: [alarm, baby_cry, cat, dog, snore, speech, laughing, chirping_birds, instrument, singing, footsteps]
    weights: {speech: 2.4, cough: 1.6, dishes: 1.5, dog: 1.7, glass_break: 1.5, snore: 1.1, alarm: 1.2, baby_cry: 1.3,
              cat: 1.3, knock: 1.1, smoke_alarm: 0.6, siren: 0.8, toilet_flush: 0.8, vacuum_cleaner: 0.8, blender: 0.8,
              frying: 0.8, running_water: 1.2, music: 1.5, chirping_birds: 2, laughing: 0.8, scream: 0.6, doorbell: 0.4,
              gun_shot: 0.3, sneezing: 0.3, footsteps: 0.3, door: 0.4, phone_ring: 0.4, beeper: 0.5, fireworks: 0.2,
              street_music: 3, instrument: 16, singing: 9, chime: 1.5, door_wood_creaks: 1.5, altered: 6, objects: 2,
              whine: 2}
    synthetic: {smoke_alarm: 0.75, alarm: 0.5, siren: 0.25, car_horn: 0.2, beeper: 0.93, phone_ring: 0.4,
                doorbell: 0.85, music: 0.15, chime: 1, hum: 1, wind: 0.25, whine: 1}
    implies: {street_music: music}
    unsure:
      adult_crying: [speech, baby_cry]
      alarm: [beeper, smoke_alarm]
      beeper: [alarm]
      birds: [chirping_birds]
      chime: [doorbell]
      crow: [chirping_birds]
      cupboard: [door]
      dog_whine_howl: [dog]
      door_wood_creaks: [door]
      doorbell: [music, alarm]
      drawer: [door]
      drums: [music]
      forest: [chirping_birds]
      fridge: [door]
      garden: [chirping_birds]
      hammer: [knock]
      instrument: [music]
      knock: [door]
      laughing: [speech]
      microwave: [beeper, door, alarm]
      music: [speech]
      music_box_chimes: [music, doorbell]
      notification: [beeper, doorbell, phone_ring, music, alarm]
      phone_ring: [music, alarm, beeper]
      scream: [speech]
      shout: [speech, scream]
      sigh: [speech]
      singing: [speech, music]
      smoke_alarm: [beeper]
      street_music: [speech]
      synth: [music]
      vocal_noise: [speech]
optimiser:
  rate: 0.002
  weight_decay: 0.05
  warmup_steps: 200
  decay_share: 0.9
  static_share: 0.96
  last_cycle_share: 0.12
validate_every: 2000
decoder: {}
tuning:
  false_alarm_cost: 0.03
  lowest_threshold: 0.28
  least_recall: 0.3
  timing: {smoke_alarm: [0.6, 5.5]}  # T4 sounds for 0.7 s, and rests for 5
