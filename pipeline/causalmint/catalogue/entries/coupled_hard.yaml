kind: dynamics
source: {}
model:
  family: oscillators
  nodes: 10
  graphs: 120
  parents: [1, 2, 3]
  forcing: 1.25
  noise: [0.1]
  # These stay near their attractors under noise and forcing, so few nodes are drawn again.
  systems: [
    BurkeShaw, Chen, ChenLee, Duffing, Finance, Hadley, JerkCircuit, Laser, LiuChen, Lorenz,
    Lorenz84, Lorenz96, LuChen, PehlivanWei, QiChen, RayleighBenard, RikitakeDynamo, Rucklidge,
    Sakarya, SanUmSrisuchinwong, ShimizuMorioka, SprottA, SprottB, SprottC, SprottTorus, Thomas,
    WangSun, YuWang, YuWang2, ZhouChen,
  ]
  seed: 0
sample: {count: 5, length: 1000, seed: 0}
