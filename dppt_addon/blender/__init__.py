"""Everything that touches bpy: properties, export to the model, and maps back to materials."""
