title: "Fig. 4: two scale-spaces"
figures: [figure4]
trains: false
