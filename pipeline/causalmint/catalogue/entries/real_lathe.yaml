kind: observed
source:
  system: lathe
  recordings:
    - name: lathe_axes
      reader: change_logs
      folder:
        path: lathe/data/real_op
        url: https://raw.githubusercontent.com/causalgraph/causRCA/7135767669374d5948f3da7e0a408ad2862afd47/data/real_op
        glob: "dataset_real_op_*.csv"
        listing: {path: lathe.sha256, bundled: true}
        sha256: ca3d281f61f25f5c525be1fe6a443daf530fd0af9c4f632a774b3a30c788abf9
      edge_list:
        path: lathe/data/expert_graph/all_edges.csv
        url: https://raw.githubusercontent.com/causalgraph/causRCA/7135767669374d5948f3da7e0a408ad2862afd47/data/expert_graph/all_edges.csv
        sha256: 440788c286169073806e27b01e4b72ba6c37828b8f6985143b7af4fd2012acde
      variables: [
        Spd_ActSpeed_C, Spd_ActPos_C, Spd_ActSpeed_X, Spd_ActPos_X, Spd_ActSpeed_Z, Spd_ActPos_Z,
      ]
      step: 1
      fewest_changes: 600
    - name: lathe_probe
      reader: change_logs
      folder:
        path: lathe/data/real_op
        url: https://raw.githubusercontent.com/causalgraph/causRCA/7135767669374d5948f3da7e0a408ad2862afd47/data/real_op
        glob: "dataset_real_op_*.csv"
        listing: {path: lathe.sha256, bundled: true}
        sha256: ca3d281f61f25f5c525be1fe6a443daf530fd0af9c4f632a774b3a30c788abf9
      edge_list:
        path: lathe/data/expert_graph/all_edges.csv
        url: https://raw.githubusercontent.com/causalgraph/causRCA/7135767669374d5948f3da7e0a408ad2862afd47/data/expert_graph/all_edges.csv
        sha256: 440788c286169073806e27b01e4b72ba6c37828b8f6985143b7af4fd2012acde
      variables: [
        MPC_open, MPC_isOpen, MPC_close, MPC_Closed, MPA_toWorkPos, MPA_WorkPos, MPA_toInitPos, MPA_InitPos,
        MP_Inactive,
      ]
      step: 0.5
      fewest_changes: 36
model: {}
sample: {}
