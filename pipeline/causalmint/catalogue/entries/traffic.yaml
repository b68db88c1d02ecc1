kind: causaltime
source:
  files:
    - path: pems_bay/speed-pems_bay400001-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400001-201701_05-05min.csv
      sha256: 5412ac577f7f4c0a48633509027a186513ac6d352705924f6b17327883134bf5
      label: "400001"
    - path: pems_bay/speed-pems_bay400001-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400001-201706-05min.csv
      sha256: de06424a0c5bbb31ca53a997400fbd6c92e7533e2f075f267064c7d5d0151e05
      label: "400001"
    - path: pems_bay/speed-pems_bay400017-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400017-201701_05-05min.csv
      sha256: 3f1d57ac5dc9c2f3e94f2baff707a75352d9286579346a26e185efd822973fae
      label: "400017"
    - path: pems_bay/speed-pems_bay400017-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400017-201706-05min.csv
      sha256: c432cba915897cf70ec02716b37202fea7145c241df97257a716634b31c38066
      label: "400017"
    - path: pems_bay/speed-pems_bay400030-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400030-201701_05-05min.csv
      sha256: 4c03b00ee4f2e6116267fd8f1c0e7da99ff27964740336ad95067763219af063
      label: "400030"
    - path: pems_bay/speed-pems_bay400030-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400030-201706-05min.csv
      sha256: 9779fda8922ae8016a43921eac1b77febbf0b815c9835ad916a0782bad7fa2e1
      label: "400030"
    - path: pems_bay/speed-pems_bay400040-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400040-201701_05-05min.csv
      sha256: c35637768e9f2fb39147b461d8aab53013a83798723d34f9d5c4d6fbaa6d39fb
      label: "400040"
    - path: pems_bay/speed-pems_bay400040-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400040-201706-05min.csv
      sha256: d8d7fc3c693b5cce21685bb2e19e8d60a607e3815d63408d668f60487b33d3ca
      label: "400040"
    - path: pems_bay/speed-pems_bay400045-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400045-201701_05-05min.csv
      sha256: 810fb9756fa68984ec5edc2764110f9c02740335077ea0b926f6baceb33e0ead
      label: "400045"
    - path: pems_bay/speed-pems_bay400045-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400045-201706-05min.csv
      sha256: 36fe40e567f764acd7fb272e009bd0ebc0e3fad537de1dff1b95f5a353c008ce
      label: "400045"
    - path: pems_bay/speed-pems_bay400052-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400052-201701_05-05min.csv
      sha256: 9c01c36446490c380e20468a4e743f9f0748bdf1e9c5a3c9e1d4e285a89bee0b
      label: "400052"
    - path: pems_bay/speed-pems_bay400052-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400052-201706-05min.csv
      sha256: 0e92ab4babd4448c8bf7635ec4acab68340839ac694a4583829ce9ab8ac84bdc
      label: "400052"
    - path: pems_bay/speed-pems_bay400057-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400057-201701_05-05min.csv
      sha256: 49a2ea44ff45798ca7740ac51e87bcb952fb0ac49091341759f90aef92cf52f0
      label: "400057"
    - path: pems_bay/speed-pems_bay400057-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400057-201706-05min.csv
      sha256: ed6e98eeec0df6fc800ff681df7a3b09e84eade66efbecececa0687563ba8948
      label: "400057"
    - path: pems_bay/speed-pems_bay400059-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400059-201701_05-05min.csv
      sha256: efbad77973520396a199dc7dbd1bd49d748ba94bae165608919ffc6ed82b293c
      label: "400059"
    - path: pems_bay/speed-pems_bay400059-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400059-201706-05min.csv
      sha256: 8f4c8b5ec4521a7a04ba51a36e695aa7bb6aac10b79834037b41db5b8f3fb9cc
      label: "400059"
    - path: pems_bay/speed-pems_bay400065-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400065-201701_05-05min.csv
      sha256: 566c91f6fef65a09621d9262a30dc7864fbf5058ebe2980e6d5b3c2da3b34202
      label: "400065"
    - path: pems_bay/speed-pems_bay400065-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400065-201706-05min.csv
      sha256: 4c6b875230c8653f70680b54b56d53303c7d09df7ef5aa51dc06ee99b92e44aa
      label: "400065"
    - path: pems_bay/speed-pems_bay400069-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400069-201701_05-05min.csv
      sha256: a5c6ba42603cf825024957fd512345018cdeebfeb0f7adbcee2c522b47d0367b
      label: "400069"
    - path: pems_bay/speed-pems_bay400069-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400069-201706-05min.csv
      sha256: 56864175ab10bde93667504002306704f36893def4d44f2df8d3851841461e12
      label: "400069"
    - path: pems_bay/speed-pems_bay400073-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400073-201701_05-05min.csv
      sha256: de28a7a6964a7888d7f95dc980c7486da8feb6ef4da52b652deed758fc3dbf84
      label: "400073"
    - path: pems_bay/speed-pems_bay400073-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400073-201706-05min.csv
      sha256: 5582fa206b818383aced9abaa46e59e47aa95542a835825aad7691d918757215
      label: "400073"
    - path: pems_bay/speed-pems_bay400084-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400084-201701_05-05min.csv
      sha256: dd261728b83db49244406925e3aae88b4ee3a4796710823c51ee27121820b41f
      label: "400084"
    - path: pems_bay/speed-pems_bay400084-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400084-201706-05min.csv
      sha256: 9de33bfa1fc266a7fe55d1a00c0fd8727cb6585a36a56674fbf09565b2ce4d2c
      label: "400084"
    - path: pems_bay/speed-pems_bay400085-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400085-201701_05-05min.csv
      sha256: 2ca27fb2b0189def95d60b0492dd8504ecaab6562011fa4705e6544634be800b
      label: "400085"
    - path: pems_bay/speed-pems_bay400085-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400085-201706-05min.csv
      sha256: 3313898f3a38b5a02cab00c825768fdd06db4d00139005daab1337745700097a
      label: "400085"
    - path: pems_bay/speed-pems_bay400088-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400088-201701_05-05min.csv
      sha256: 8512f6eac276eeabf1922904a54efc9c03bd4c44ebec85a5ad6a20081dc32fc4
      label: "400088"
    - path: pems_bay/speed-pems_bay400088-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400088-201706-05min.csv
      sha256: ced697440af160e4fbb8eae0ee06aef551dd128b38231ee101f702eb2fca9d94
      label: "400088"
    - path: pems_bay/speed-pems_bay400096-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400096-201701_05-05min.csv
      sha256: 0aef3c67dcfe83077dc48fc8fcc80981096a4a581a20328568d50f57f797afe8
      label: "400096"
    - path: pems_bay/speed-pems_bay400096-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400096-201706-05min.csv
      sha256: dd85823c7ed36cb8b082b7171d338512bba020fbb73c21ef4d0e90e310ffb75d
      label: "400096"
    - path: pems_bay/speed-pems_bay400100-201701_05-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400100-201701_05-05min.csv
      sha256: 247089c795e4ddced61da6482b605a29e9e33c3c0fff8b9695bc3f63ca280967
      label: "400100"
    - path: pems_bay/speed-pems_bay400100-201706-05min.csv
      url: https://raw.githubusercontent.com/caailab/features_injection/9168455be0f72bebd49d3b84657dc9cd1fa8acaf/data-speed-pems/speed-pems_bay400100-201706-05min.csv
      sha256: 7dbe82b1d498dcb5b1782a94aa5b8f86c3e6cb6f106d70f2c98864c9305d744a
      label: "400100"
  each_file: entity  # files with one label are one sensor
  time: stamp
  columns: [volume]  # it holds the speed
  coordinates:
    file:
      path: pems_bay/graph_sensor_locations_bay.csv
      url: https://raw.githubusercontent.com/liyaguang/DCRNN/602afd9d767d3aa1c9b3eac51710d6aeee12c227/data/sensor_graph/graph_sensor_locations_bay.csv
      sha256: 276ee01059610774d4e59572507f7e32eaac21f1f5882fcd9e3d7d426a4b7a6c
model:
  mode: residual
  noise: independent
  graph: {method: distance, within_km: 5}
  lags: 8
  transform: normal_scores
  clocks: {day: 288, week: 2016}
  network: {backbone: mlp, sharing: none, hidden: 32, layers: 1}
  training: {epochs: 8, epoch_size: 25600, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
  refinement: {updates: 400, settling: 8}
  seed: 0
sample: {count: 480, length: 40, seed: 0}
