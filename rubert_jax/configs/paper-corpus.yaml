# The six corpora of the paper's Table 1, as its authors released them: 371 MB, downloaded once.
# The release states no licence. It has one sentence a line and marks no documents.
corpus:
  cleaning: paper
  sources:
    - name: Urdu NER
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/uner_roman_urdu.txt
      checksum: git:43100669d520650967f563fa629582ce488611e6
      documents: running
    - name: COUNTER
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/counter_roman_urdu.txt
      checksum: git:2f27854f806d5187928bafb4eaa6b1da72084ef9
      documents: running
    - name: Urdu Fake News
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/news_roman_urdu.txt
      checksum: git:8e3bec1a320f3f4ad7d05c9a4c5a57025f596915
      documents: running
    - name: Urdu IMDB Reviews
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/imdb_reviews_roman_urdu.txt.parts
      parts:
        - {path: imdb_reviews_roman_urdu_1.txt, checksum: "git:645d961607dc97641fea07ec5e2c06b6cd5afd6b"}
        - {path: imdb_reviews_roman_urdu_2.txt, checksum: "git:9d69b128273c064907502507fa0ae0cec8b50d55"}
      documents: running
    - name: Roman Urdu sentences
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/Roman_Urdu_Sentences.txt
      checksum: git:0bd837fafa177b9204ac3e801e300fac0e9da1c4
      documents: lines  # rows of a sentiment table
    - name: Roman Urdu Twitter
      path: https://raw.githubusercontent.com/usamakh20/Roman_Urdu_BERT/fcbd179042b460656149a7cfd479e8994365b3e5/data/Roman_Urdu_Twitter.txt.parts
      parts:
        - {path: Roman_Urdu_Twitter_1.txt, checksum: "git:c3797c5cc8a4871c1483a0ba5cfd937151462238"}
        - {path: Roman_Urdu_Twitter_2.txt, checksum: "git:73ddedf51907adaf83964253b083604a61d887a0"}
        - {path: Roman_Urdu_Twitter_3.txt, checksum: "git:a1af8593077f7963948aa47b7e71c0781ab975fe"}
        - {path: Roman_Urdu_Twitter_4.txt, checksum: "git:30b8012afba3b359e192b55a49b27d5a526169b1"}
        - {path: Roman_Urdu_Twitter_5.txt, checksum: "git:456b059b4f75e513a0abd516b9c19f3f5ffbfc48"}
        - {path: Roman_Urdu_Twitter_6.txt, checksum: "git:94cac3e8028d113de830a5583168306ba8a20870"}
      documents: lines
